"""Writes the source behind embedded.h, and its dependency file. Usage: embed.py SOURCE DEPFILE"""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TEMPLATES = ROOT / "src/export/templates"
SOURCE_FOLDERS = [ROOT / "src/core", ROOT / "src/device"]
SINGLE_FILES = [ROOT / "include/onnxverify/device.h", ROOT / "LICENSE"]


def is_source(path: Path) -> bool:
    return path.suffix in {".h", ".inl", ".cpp"} or path.parent.name == "freestanding"


def literal(content: bytes) -> str:
    """Every byte as an octal escape, so that no content can end the string."""
    return 'std::string_view("' + "".join(f"\\{byte:o}" for byte in content) + f'", {len(content)})'


def main(source: Path, depfile: Path) -> None:
    found = [path for folder in SOURCE_FOLDERS for path in folder.rglob("*")]
    templates = list(TEMPLATES.rglob("*"))
    files = {path.relative_to(ROOT): path for path in [*filter(is_source, found), *SINGLE_FILES]}
    files |= {path.relative_to(TEMPLATES): path for path in templates if path.is_file()}
    rows = "".join(
        f'    {{"{name.as_posix()}", {literal(path.read_bytes())}}},\n'
        for name, path in sorted(files.items())
    )
    source.write_text(
        '#include "export/embedded.h"\n\nnamespace onnxverify::exporter {\n\n'
        f"constexpr EmbeddedFile kFiles[] = {{\n{rows}}};\n\n"
        "std::span<const EmbeddedFile> embedded_files() {\n  return kFiles;\n}\n\n}\n",
        encoding="utf-8",
    )
    # A folder changes when a file is added to it.
    read = [*SOURCE_FOLDERS, TEMPLATES, *filter(Path.is_dir, found + templates), *files.values()]
    names = (str(path).replace(" ", "\\ ").replace("#", "\\#").replace("$", "$$") for path in read)
    depfile.write_text(f"{source}: {' '.join(names)}\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
