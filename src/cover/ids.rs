//! The ways of numbering things in a cover tree. Each has a type, so none is taken for another.

macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub(super) struct $name(pub u32);

        impl $name {
            /// No count exceeds `MAX_POINTS`, so every index fits.
            #[inline(always)]
            pub fn new(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline(always)]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

index_type! {
    /// A point's position in the user's cloud. Results are rows, and the lower wins a tie.
    Row
}
index_type! {
    /// An adult's position in the order of birth. The root has rank 0.
    Rank
}
index_type! {
    /// A point's position in the builder's copy of the cloud, where neighbours are near in memory.
    Slot
}
index_type! {
    /// An adult's position in `Net::adults`, and so its cell's. Places change with every level.
    Place
}
index_type! {
    /// Eight places in a row, which one vector instruction measures at once.
    BlockId
}
index_type! {
    /// A child's position in its guardian's cell.
    Seat
}
index_type! {
    /// A family's position among those of one level.
    FamilyId
}
