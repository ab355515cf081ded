"""How a plan's forks nest and where they join, once the edges that close its loops are set aside."""

from collections.abc import Sequence
from functools import cached_property

from turnout.workflow.model import END
from turnout.workflow.traversal import Links, Tree, reverse


class Shape:
    """The dominator tree of a plan's graph, and the forks and joins that follow from it.

    A step's region is its subtree of `dominators`: the step, and all that can be reached only through it.
    """

    def __init__(self, order: Sequence[str], links: Links) -> None:
        self.order = order
        self.rank = rank = {step: position for position, step in enumerate(order)}
        self.ahead = {step: [to for to in links[step] if to != END and rank[to] > rank[step]] for step in order}
        self.behind = reverse(self.ahead)
        # No step can have the id END, so it serves as the root above the entry and above unreachable steps.
        self.dominators = Tree(END)
        for step in order:
            self.dominators.add(step, self.dominators.common_ancestor(self.behind[step]))

    def is_merge(self, step: str) -> bool:
        return len(self.behind[step]) > 1

    def follows_only(self, step: str, target: str) -> bool:
        """Whether one edge from this step is the only way forward into the target."""
        return self.behind.get(target) == [step]

    @cached_property
    def roots(self) -> list[str]:
        """The entry, and then the first step of each stretch that no run can reach."""
        return [step for step in self.order if not self.behind[step]]

    @cached_property
    def merges(self) -> dict[str, list[str]]:
        """For each fork, the steps of its region at which routes come together, with its join as late as it can be."""
        merges: dict[str, list[str]] = {}
        for step in filter(self.is_merge, self.order):
            merges.setdefault(self.dominators.parent[step], []).append(step)
        for fork, steps in merges.items():
            late = {self.joins.get(fork)}
            for step in steps[:-1]:
                late.update(self.frontier[step] if step in late else ())
            steps.sort(key=late.__contains__)
        return merges

    @cached_property
    def frontier(self) -> dict[str, list[str]]:
        """For each step, the steps just outside its region that the region leads to."""
        parent = self.dominators.parent
        frontier: dict[str, list[str]] = {step: [] for step in self.order}
        for merge in filter(self.is_merge, self.order):
            for step in self.behind[merge]:
                while step != parent[merge] and frontier[step][-1:] != [merge]:
                    frontier[step].append(merge)
                    step = parent[step]
        return frontier

    @cached_property
    def joins(self) -> dict[str, str]:
        """Each fork's immediate post-dominator, leaving out the routes that stop or loop back on their own.

        Counting those would cost every fork around them its join, for the sake of one early exit.
        """
        depth, post_dominators, joins = self.dominators.depth, Tree(END), {}
        # The least depth of anything that a step leads to. Up to a step's own depth, that is outside its region.
        shallowest: dict[str, int] = {}
        for step in reversed(self.order):
            targets = self.ahead[step]
            shallowest[step] = min((min(depth[to], shallowest[to]) for to in targets), default=len(depth))
            leaving = [to for to in targets if min(depth[to], shallowest[to]) <= depth[step]]
            going_on = leaving or [to for to in targets if self.is_merge(to) or shallowest[to] <= depth[to]]
            meeting = post_dominators.common_ancestor(going_on or targets)
            post_dominators.add(step, meeting)
            if len(going_on) > 1 and meeting != END:
                joins[step] = meeting
        return joins
