"""A family of seeded tests' invariants. Each check yields a sentence for each violation."""


class Invariants:
    def __init__(self, story_of):
        self._story_of, self._checks = story_of, []

    def add(self, check):
        self._checks.append(check)
        return check

    def violations(self, record):
        """Return the first violation of each invariant that does not hold, by its name."""
        story = self._story_of(record)
        found = {check.__name__: next(check(story), None) for check in self._checks}
        return {name: violation for name, violation in found.items() if violation}
