# SPDX-License-Identifier: GPL-2.0
"""Reads from a test file's source which text its tests pass to perf stat and perf funcstat.

A string literal counts only if it reaches the command of a call that runs one of them: directly,
or through variables, loops, parametrize() and the file's own functions. Comments, docstrings and
expected messages never do.
"""

import ast
import re
from collections import defaultdict

RUNS_STAT = {"stat", "start_stat"}
RUNS_ANYTHING = {"run", "start"}
NAMES_STAT = re.compile(r"\b(func)?stat\b")


def called_name(call):
    return getattr(call.func, "attr", None) or getattr(call.func, "id", None)


class Source:
    """A scope is a top-level function's name, or None for the module."""

    def __init__(self, text):
        body = ast.parse(text).body
        self.functions = {node.name: node for node in body if isinstance(node, ast.FunctionDef)}
        self.nodes = [(getattr(top, "name", None), node) for top in body for node in ast.walk(top)]
        self.values = defaultdict(list)  # (scope, name): [(scope, expression)]
        for scope, node in self.nodes:
            self.note(scope, node)

    def note(self, scope, node):
        if isinstance(node, ast.Assign):
            self.bind(scope, node.targets[0], node.value)
        elif isinstance(node, ast.AugAssign):
            self.bind(scope, node.target, node.value)
        elif isinstance(node, (ast.For, ast.comprehension)):
            for item in self.items(node.iter):
                self.bind(scope, node.target, item)
        elif isinstance(node, ast.Return) and node.value:
            self.values[None, scope].append((scope, node.value))
        elif isinstance(node, ast.Call) and called_name(node) == "parametrize":
            names = ast.literal_eval(node.args[0])
            target = ast.parse(names if isinstance(names, str) else ",".join(names), mode="eval")
            for item in self.items(node.args[1]):
                self.bind(scope, target.body, item)
        elif isinstance(node, ast.Call) and getattr(node.func, "id", None) in self.functions:
            parameters = [parameter.arg for parameter in self.functions[node.func.id].args.args]
            keywords = [(keyword.arg, keyword.value) for keyword in node.keywords]
            for name, value in [*zip(parameters, node.args, strict=False), *keywords]:
                self.values[node.func.id, name].append((scope, value))

    def items(self, node):
        """What a loop over the expression takes, as far as the source shows."""
        if isinstance(node, ast.Name) and self.values[None, node.id]:
            return self.items(self.values[None, node.id][0][1])
        if isinstance(node, ast.ListComp):
            return [node.elt]
        if not isinstance(node, (ast.List, ast.Tuple)):
            return [node]
        return [
            item
            for element in node.elts
            for item in (
                self.items(element.value) if isinstance(element, ast.Starred) else [element]
            )
        ]

    def bind(self, scope, target, value):
        if isinstance(value, ast.Call) and called_name(value) == "param":
            value = ast.Tuple(value.args) if isinstance(target, ast.Tuple) else value.args[0]
        if isinstance(target, ast.Name):
            self.values[scope, target.id].append((scope, value))
        elif isinstance(target, ast.Tuple) and isinstance(value, (ast.Tuple, ast.List)):
            for part, element in zip(target.elts, value.elts, strict=False):
                self.bind(scope, part, element)

    def literals(self, scope, node, seen):
        if node in seen:
            return
        seen.add(node)
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
        elif isinstance(node, ast.Name):
            for origin, value in self.values[scope, node.id] or self.values[None, node.id]:
                yield from self.literals(origin, value, seen)
        # What went into a build or another command is not part of its result.
        elif not (isinstance(node, ast.Call) and ast.unparse(node.func).startswith("machine.")):
            for child in ast.iter_child_nodes(node):
                yield from self.literals(scope, child, seen)


def passed_to_stat(text):
    """The string literals, one to a line."""
    source, passed = Source(text), []
    for scope, node in source.nodes:
        if isinstance(node, ast.Call) and node.args:
            name = called_name(node)
            if name in RUNS_STAT | RUNS_ANYTHING:
                command = "\n".join(source.literals(scope, node.args[0], set()))
                if name in RUNS_STAT or NAMES_STAT.search(command):
                    passed.append(command)
    return "\n".join(passed)
