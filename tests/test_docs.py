"""The docs' examples run, and their pictures and references match the source."""

import doctest
import inspect
import re
import shlex
import subprocess
import sys
from pathlib import Path

import laspy
import matplotlib.pyplot as plt
import pytest

import nearmass as nm
from nearmass.cli import main
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


@pytest.fixture
def scans(tmp_path, monkeypatch):
    """A folder with the files that the examples name."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tiles").mkdir()
    for seed, name in enumerate(["scan.laz", "tiles/a.laz", "tiles/b.laz"]):
        las = laspy.create(point_format=6, file_version="1.4")
        las.x, las.y, las.z = nm.datasets.torus(3000, 50, 0.01, seed)[0].T * 10 + 60 * seed
        las.write(name)
    yield
    plt.close("all")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples(page, scans):
    exec("\n".join(blocks(page, "python")), {})


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name
)
def test_commands(page, scans):
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *words = shlex.split(line, comments=True)
        if program == "nearmass":
            paths = [sorted(Path().glob(word)) if "*" in word else [word] for word in words]
            assert main([str(name) for names in paths for name in names]) == 0
        else:
            assert (ROOT / program).is_file()


def test_docstring_examples():
    modules = [module for name, module in sys.modules.items() if name.startswith("nearmass._")]
    results = [doctest.testmod(module) for module in modules]
    assert sum(result.attempted for result in results) >= 4 and not any(
        result.failed for result in results
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_gallery_runs(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts" / "draw_gallery.py", tmp_path], check=True)
    drawn = {path.name for path in tmp_path.iterdir()}
    assert drawn == {path.name for path in (ROOT / "docs" / "images").iterdir()} - {
        "ratios.png",
        "cleaned.png",
    }


def test_the_reference_is_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts" / "write_reference.py", tmp_path], check=True)
    for page in tmp_path.iterdir():
        # Python versions lay out help texts differently, so the words are compared as a set.
        written, stored = (
            set(re.findall(r"[\w.-]+", path.read_text(encoding="utf-8")))
            for path in (page, ROOT / "docs" / page.name)
        )
        assert written == stored, "run scripts/write_reference.py"


def public_functions():
    parts = ["classic", "datasets", "distributed", "estimators", "io", "jobs", "plot"]
    for module in [nm, *(getattr(nm, name) for name in parts)]:
        for name, item in inspect.getmembers(module):
            if name not in getattr(module, "__all__", [name]) or name.startswith("_"):
                continue
            members = inspect.getmembers(item) if inspect.isclass(item) else [(name, item)]
            for member_name, member in members:
                is_function = inspect.isfunction(member) or inspect.ismethod(member)
                is_ours = is_function and member.__module__.startswith("nearmass")
                if is_ours and not member_name.startswith("_"):
                    yield member


def test_every_public_function_describes_its_parameters_and_its_result():
    functions, faults = set(public_functions()), []
    for function in functions:
        text, signature = inspect.getdoc(function) or "", inspect.signature(function)
        described = re.findall(r"\w+", text.partition("Parameters\n---")[2])
        missing = set(signature.parameters) - {"self", *described}
        if signature.return_annotation not in (None, "None") and not re.search(
            "Returns|Yields", text
        ):
            missing.add("Returns")
        faults += [f"{function.__qualname__}: {name}" for name in missing]
    assert len(functions) > 80 and sorted(faults) == []


def closure(arrows):
    more = arrows | {(a, d) for a, b in arrows for c, d in arrows if b == c}
    return arrows if more == arrows else closure(more)


def rust_code():
    """The code of each file of the crate, without comments and tests."""
    for path in sorted(set((ROOT / "src").rglob("*.rs")) - {ROOT / "src" / "lib.rs"}):
        code = path.read_text(encoding="utf-8").split("#[cfg(test)]")[0]
        yield path.relative_to(ROOT / "src"), re.sub(r"//.*", "", code)


def test_the_architecture_picture_matches_the_imports():
    files = [(path.with_suffix(""), code) for path, code in rust_code()]
    modules = {path.parts[0] for path, _ in files}
    imports = {
        (path.parts[0], name)
        for path, code in files
        for name in re.findall(r"crate::(\w+|\{)", code)
        if name != path.parts[0] and (path.as_posix(), name) != ("search/index", "cover")
    }
    assert {name for _, name in imports} <= modules, "import from the module that defines the name"
    picture = blocks(ROOT / "docs" / "architecture.md", "mermaid")[0]
    drawn = set(re.findall(r"(\w+) --> (\w+)", picture))
    assert drawn <= imports and closure(drawn) == closure(imports)
    assert all(a != b for a, b in closure(drawn))


def test_no_two_files_import_each_other():
    rust = {
        (path.with_suffix(""), path.parent / name)
        for path, code in rust_code()
        for name in re.findall(r"use super::(\w+)::", code)
    }
    python = {
        (path.with_suffix(""), path.parents[len(dots) - 1].joinpath(*name.split(".")))
        for path in (ROOT / "python").rglob("*.py")
        for dots, name in re.findall(r"from (\.+)([\w.]+) import", path.read_text("utf-8"))
    }
    for arrows in rust, python:
        assert len(arrows) > 100 and [(a, b) for a, b in arrows if (b, a) in arrows] == []
