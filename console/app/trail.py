"""Where the operator has been, so that Esc can lead back there.

The plan lies at the bottom of Textual's stack of screens. Above it may be one named view, and above
that the pages opened from it. Leaving for another view puts those screens away as they are.
"""

from textual.app import App

from console.app.places import PLAN
from console.app.views import VIEWS
from console.screens.frame import Frame

Visit = tuple[Frame, ...]  # the screens above the plan, from the bottom up

MOST_VISITS = 20


class Trail:
    def __init__(self, app: App[int]) -> None:
        self._app = app
        self._home = PLAN  # where Esc ends
        self._views: dict[str, Frame] = {}  # each keeps its filter, its order and its cursor
        self._earlier: list[Visit] = []
        self._installed: set[Frame] = set()

    def start_on(self, name: str) -> None:
        """Forget every place so far."""
        self._home, self._views, self._earlier = name, {}, []
        self._show(self._visit_to(name))

    def go(self, name: str) -> None:
        here, there = self._here(), self._visit_to(name)
        if here != there:
            older = self._earlier[-MOST_VISITS + 1 :]
            self._earlier = [*map(_without_streams, older), here]
        self._show(there)
        if there and there[0].is_mounted:
            there[0].called_up_again()

    def back(self) -> None:
        here = self._here()
        if here and here[-1] not in self._views.values():
            self._show(here[:-1])
            return
        while self._earlier and self._earlier[-1] == here:
            self._earlier.pop()
        self._show(self._earlier.pop() if self._earlier else self._visit_to(self._home))

    def back_to(self, depth: int) -> None:
        """To one of the header's breadcrumbs."""
        self._show(self._here()[:depth])

    def _here(self) -> Visit:
        return tuple(each for each in self._app.screen_stack[1:] if isinstance(each, Frame))

    def _visit_to(self, name: str) -> Visit:
        if name == PLAN:
            return ()
        if name not in self._views:
            self._views[name] = next(view for view in VIEWS if view.name == name).open()
        return (self._views[name],)

    def _show(self, visit: Visit) -> None:
        """Textual ends a screen that leaves the stack, unless it is installed."""
        app = self._app
        kept = set(self._views.values()).union(visit, *self._earlier)
        for frame in kept - self._installed:
            app.install_screen(frame, str(id(frame)))
        while tuple(app.screen_stack[1:]) != visit[: len(app.screen_stack) - 1]:
            app.pop_screen()
        for frame in self._installed - kept:
            app.uninstall_screen(frame)
            frame.remove()
        self._installed = kept
        for frame in visit[len(app.screen_stack) - 1 :]:
            app.push_screen(frame)


def _without_streams(visit: Visit) -> Visit:
    """Only the latest visit may keep connections to the cluster open."""
    for depth, frame in enumerate(visit):
        if frame.holds_streams:
            return visit[:depth]
    return visit
