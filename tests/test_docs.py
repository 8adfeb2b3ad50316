"""The manual names every setting, route, page, command and metric."""

import re

import pytest
import typer

from jouletrace.callbacks.application import create_app
from jouletrace.callbacks.pages import PAGES
from jouletrace.cli.main import app
from jouletrace.loaders.resources import ROOT
from jouletrace.loaders.settings import DEFAULTS, SETTINGS
from jouletrace.models.metrics import CATALOGUE
from rigs.pictures import NAMES, PICTURES

DOCUMENTS = [
    ROOT / "README.md",
    ROOT / "benchmarks/README.md",
    *sorted((ROOT / "docs").glob("*.md")),
]


def document(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def commands(command, words=()):
    """Each command with the words that lead to it, groups included."""
    yield " ".join(words), command
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, (*words, name))


COMMANDS = dict(commands(typer.main.get_command(app)))


def test_the_table_of_settings_is_the_programs_own():
    def row(entry):
        default = "false" if entry.default is False else str(entry.default)
        return [f"`{entry.flag}`", f"`{entry.variable}`", default, entry.help]

    rows = re.findall(r"^\|( `--[\w-]+` \| `JOULETRACE_.*)\|$", document("deploy"), re.M)
    written = [[cell.strip() for cell in line.split("|")] for line in rows]
    assert written == [row(entry) for entry in SETTINGS.values()]


def test_every_setting_has_a_flag():
    options = [option for command in COMMANDS.values() for option in command.params]
    assert {entry.flag for entry in SETTINGS.values()} <= {option.opts[0] for option in options}


def test_compose_passes_only_real_settings():
    only_for_compose = {"JOULETRACE_USER", "JOULETRACE_S3_STORE"}
    for name in ("compose.yaml", "Dockerfile"):
        named = set(re.findall(r"JOULETRACE_\w+", (ROOT / name).read_text()))
        assert named - {entry.variable for entry in SETTINGS.values()} <= only_for_compose


def test_every_route_is_documented():
    rules = create_app(DEFAULTS).server.url_map.iter_rules()
    # Dash's own routes are named after their paths.
    ours = [rule.rule for rule in rules if not re.search(r"^/|static$", rule.endpoint)]
    assert ours
    for route in ours:
        assert f"`{re.sub(r'<(.*?)>', lambda part: part[1].upper(), route)}`" in document("deploy")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_page_and_its_export_is_documented(page):
    assert f"`/{page.path}`" in document("pages")
    assert f"| `{page.name}` |" in document("export")


@pytest.mark.parametrize("name", ["explore", "query", "runs"])
def test_a_pages_own_manual_has_all_of_its_parameters(name):
    (page,) = (page for page in PAGES if page.name == name)
    assert [
        each for each in page.parameters if each != "zoom" and f"`{each}`" not in document(name)
    ] == []


@pytest.mark.parametrize("name", [name for name in COMMANDS if name])
def test_every_command_is_documented(name):
    assert re.search(rf"(`|jouletrace ){re.escape(name)}\b", document("commands"))


@pytest.mark.parametrize("path", DOCUMENTS, ids=lambda path: path.name)
def test_links_lead_to_files(path):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", path.read_text())
    assert [target for target in targets if not (path.parent / target).exists()] == []


@pytest.mark.parametrize("path", DOCUMENTS, ids=lambda path: path.name)
def test_links_lead_to_headings(path):
    def anchors(file):
        headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-") for words in headings}

    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", path.read_text())
    assert [(f, a) for f, a in links if a not in anchors(path.parent / f if f else path)] == []


def test_every_page_has_a_picture_that_the_script_takes():
    shown = set(re.findall(r"pictures/(\w+)\.png", "".join(p.read_text() for p in DOCUMENTS)))
    assert shown == set(NAMES)
    assert {f"/{page.path}" for page in PAGES} <= {link.split("?")[0] for link in PICTURES.values()}


def test_the_readme_lists_every_page():
    index = DOCUMENTS[0].read_text().partition("## Manual")[2]
    assert [path.name for path in DOCUMENTS[2:] if f"(docs/{path.name})" not in index] == []


def test_the_manual_lists_the_catalogue():
    rows = [f"| `{m.name}` | {m.title} | {m.meaning} |" for m in CATALOGUE.values()]
    assert "\n".join(rows) in document("metrics")
