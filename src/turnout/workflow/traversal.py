"""Walks over a directed graph of step ids. None recurses, so a plan may be of any length."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

Links = Mapping[str, Sequence[str]]


def search(starts: Iterable[str], onward: Callable[[str], Iterable[str]]) -> Iterator[tuple[str, str | None]]:
    """Each node that can be reached, nearest first, with the node that it was reached from."""
    seen = dict.fromkeys(starts)
    queue = deque[tuple[str, str | None]](seen.items())
    while queue:
        node, previous = queue.popleft()
        yield node, previous
        for other in onward(node):
            if other not in seen:
                seen[other] = None
                queue.append((other, node))


def path_back(node: str | None, previous: Mapping[str, str | None]) -> Iterator[str]:
    """The path from a node back to where a search began, given each node's predecessor."""
    while node is not None:
        yield node
        node = previous[node]


def reverse(links: Links) -> dict[str, list[str]]:
    """The same graph with every edge turned round."""
    backward: dict[str, list[str]] = {node: [] for node in links}
    for node, targets in links.items():
        for target in targets:
            backward[target].append(node)
    return backward


def depth_first(links: Links) -> Iterator[list[str]]:
    """What the first node reaches, then what the first one left over reaches, and so on.

    Each list is in reverse postorder: a node stands before all that it leads to, except where a loop closes.
    """
    seen: set[str] = set()
    for root in (node for node in links if node not in seen):
        seen.add(root)
        finished, stack = [], [(root, reversed(links[root]))]
        while stack:
            for node in stack[-1][1]:
                if node not in seen:
                    seen.add(node)
                    stack.append((node, reversed(links[node])))
                    break
            else:
                finished.append(stack.pop()[0])
        yield finished[::-1]


def components(forest: Sequence[Sequence[str]], backward: Links) -> list[list[str]]:
    """The sets of nodes that all reach each other, each before those that it leads to (Kosaraju's algorithm)."""
    found, seen = [], set()
    for root in (node for tree in reversed(forest) for node in tree if node not in seen):
        seen.add(root)
        component = [root]
        for node in component:
            fresh = [other for other in dict.fromkeys(backward[node]) if other not in seen]
            seen.update(fresh)
            component += fresh
        found.append(component)
    return found


class Tree:
    """A tree that grows at its leaves and finds common ancestors in logarithmic time, by skew-binary jump pointers."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.parent = {root: root}
        self.depth = {root: 0}
        self._jump = {root: root}

    def add(self, node: str, parent: str) -> None:
        depth, jump = self.depth, self._jump
        near, far = jump[parent], jump[jump[parent]]
        jump[node] = far if depth[parent] - depth[near] == depth[near] - depth[far] else parent
        depth[node] = depth[parent] + 1
        self.parent[node] = parent

    def common_ancestor(self, nodes: Sequence[str]) -> str:
        """The deepest node that is at or above all of these; the root, if there are none."""
        parent, depth, jump = self.parent, self.depth, self._jump
        a = nodes[0] if nodes else self.root
        for b in nodes[1:]:
            if depth[a] > depth[b]:
                a, b = b, a
            while depth[b] > depth[a]:
                b = jump[b] if depth[jump[b]] >= depth[a] else parent[b]
            while a != b:
                a, b = (parent[a], parent[b]) if jump[a] == jump[b] else (jump[a], jump[b])
        return a
