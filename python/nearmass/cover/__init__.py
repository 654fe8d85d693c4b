"""The cover tree with friends, and CDER. `nearmass` exports the public names."""
