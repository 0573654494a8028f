"""The drafts that came before this one, and those that were undone."""

from collections import deque

from embedded_agent.model.draft import Draft

DEPTH = 500


class DraftHistory:
    def __init__(self, draft: Draft) -> None:
        self.current = draft
        self.past: deque[Draft] = deque(maxlen=DEPTH)
        self.future: list[Draft] = []
        self.gesture: object = None

    def record(self, draft: Draft, gesture: object = None) -> None:
        """Drafts of one `gesture`, such as the keystrokes of a number, are undone together."""
        if draft == self.current:
            return
        if gesture is None or gesture != self.gesture:
            self.past.append(self.current)
        elif self.past and self.past[-1] == draft:
            self.past.pop()  # it ended where it began
            gesture = None
        self.current, self.gesture = draft, gesture
        self.future.clear()

    def undo(self) -> None:
        if self.past:
            self.future.append(self.current)
            self.current, self.gesture = self.past.pop(), None

    def redo(self) -> None:
        if self.future:
            self.past.append(self.current)
            self.current, self.gesture = self.future.pop(), None
