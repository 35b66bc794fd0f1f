"""A mutation tester for the code that decides who gets in: python tests/mutate.py [MODULE...]

It makes one small change at a time, in a forked process, runs the quick tests of that code, and lists the changes that
no test notices. It takes about a quarter of an hour.
"""

import ast
import copy
import importlib
import importlib.util
import os
import signal
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
TARGETS = {
    "engine.policy": ["daemon/test_policy.py"],
    "engine.trial": ["daemon/test_judgement.py"],
    "engine.judge": ["daemon/test_judge.py", "daemon/test_judgement.py"],
    "service.verification": ["daemon/test_settlement.py", "daemon/test_calls.py"],
}
SWAPS = {ast.Lt: ast.GtE, ast.LtE: ast.Gt, ast.Gt: ast.LtE, ast.GtE: ast.Lt, ast.Eq: ast.NotEq, ast.NotEq: ast.Eq}
SWAPS |= {ast.Is: ast.IsNot, ast.IsNot: ast.Is, ast.In: ast.NotIn, ast.NotIn: ast.In}
SWAPS |= {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult}


def variants(node):
    """What may stand in a node's place."""
    if isinstance(node, ast.Compare) and type(node.ops[0]) in SWAPS:
        yield ast.Compare(node.left, [SWAPS[type(node.ops[0])](), *node.ops[1:]], node.comparators)
    elif isinstance(node, ast.BinOp) and type(node.op) in SWAPS:
        yield ast.BinOp(node.left, SWAPS[type(node.op)](), node.right)
    elif isinstance(node, ast.BoolOp):
        for left_out in node.values:
            rest = [value for value in node.values if value is not left_out]
            yield ast.BoolOp(node.op, rest) if len(rest) > 1 else rest[0]
    elif isinstance(node, ast.If):
        yield ast.If(ast.Constant(False), node.body, node.orelse)
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        yield ast.Pass()
    elif isinstance(node, ast.Constant) and isinstance(node.value, bool | float):
        yield ast.Constant(not node.value if isinstance(node.value, bool) else 2 * node.value + 1)


def mutants(source):
    tree = ast.parse(source)
    for index, node in enumerate(ast.walk(tree)):
        for variant in variants(node):
            changed = copy.deepcopy(tree)
            target = list(ast.walk(changed))[index]
            target.__class__, target.__dict__ = type(variant), vars(target) | vars(variant)
            before, after = (ast.unparse(each).splitlines()[0][:90] for each in (node, target))
            yield ast.fix_missing_locations(changed), f"{node.lineno}: {before}  ->  {after}"


def passes(name, tree, tests):
    """Whether the tests pass with this tree as the module. Kernels and synthetic takes are inherited, and stay warm."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    status = 1
    try:
        signal.alarm(300)
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        stale = ("sayso.daemon", "sayso.tools.scoring", "test_", "direct", "speech")
        for loaded in [each for each in sys.modules if each.startswith(stale)]:
            del sys.modules[loaded]
        spec = importlib.util.find_spec(name)
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        exec(compile(tree, spec.origin, "exec"), vars(module))
        setattr(sys.modules[spec.parent], name.rpartition(".")[2], module)
        status = run(tests)
    finally:
        os._exit(status)


def run(tests):
    quick = ["-k", "not postgresql and not stream", "-p", "no:cacheprovider", "--tb=no"]
    return int(pytest.main(["-xq", *quick, *(str(TESTS / name) for name in tests)]))


if __name__ == "__main__":
    for short in sys.argv[1:] or TARGETS:
        assert run(TARGETS[short]) == 0, "the tests must pass unchanged"
        name = f"sayso.daemon.{short}"
        every = list(mutants(Path(importlib.import_module(name).__file__).read_text()))
        survivors = [description for tree, description in every if passes(name, tree, TARGETS[short])]
        print(f"{short}: {len(survivors)} of {len(every)} survive", *survivors, sep="\n  ", flush=True)
