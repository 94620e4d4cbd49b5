"""Rules of the source that docs/architecture.md states, beyond import-linter's layers."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path
from string import Formatter

import judgecal

PACKAGE = Path(judgecal.__file__).parent
TAKE_A_TEMPLATE = {"Message", "InputError", "AmbiguousError", "StopError", "UnreadableError"}


def module_name(path):
    parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


TREES = {module_name(path): ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")}
NODES = [(module, node) for module, tree in TREES.items() for node in ast.walk(tree)]


def test_no_import_cycle_but_a_result_printing_itself():
    imports = {module: set() for module in TREES}
    for module, node in NODES:
        for alias in node.names if isinstance(node, ast.ImportFrom) else ():
            submodule = f"{node.module}.{alias.name}"
            imports[module].add(submodule if submodule in TREES else node.module)
    imports["judgecal.results.base"].remove("judgecal.report.views")
    assert set(TopologicalSorter(imports).static_order()) >= TREES.keys()


def test_no_two_classes_share_a_name():
    names = Counter(node.name.lstrip("_") for _, node in NODES if isinstance(node, ast.ClassDef))
    assert [name for name, n in names.items() if n > 1] == []


def test_no_template_is_an_f_string():
    """An f-string would flatten paths, and let users' text be read as markup."""
    calls = [
        (module, node)
        for module, node in NODES
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) in TAKE_A_TEMPLATE
    ]
    assert len(calls) > 100
    formatted = [
        f"{module}:{call.lineno}"
        for module, call in calls
        if call.args and isinstance(call.args[0], ast.JoinedStr)
    ]
    assert formatted == []


def test_every_template_has_exactly_its_fields():
    wrong = []
    for module, call in NODES:
        if not isinstance(call, ast.Call) or getattr(call.func, "id", None) not in TAKE_A_TEMPLATE:
            continue
        given = {keyword.arg for keyword in call.keywords}
        if given and call.args and None not in given and isinstance(call.args[0], ast.Constant):
            needed = {name for _, name, _, _ in Formatter().parse(call.args[0].value) if name}
            if needed != given:
                wrong.append(f"{module}:{call.lineno}")
    assert wrong == []
