"""A capability: its manifest, and what about it a manifest cannot say."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import msgspec

from roboarc.contracts.manifest import Manifest

Claims = Mapping[str, Sequence[str] | Mapping[Any, Sequence[str]]]
Check = Callable[[Mapping[str, Any], Any], Mapping[str, str]]


class Capability:
    """`claims` adds resources by argument: `{"yaw": ["head"]}` when that argument is given, or
    `{"side": {"left": ["left_arm"], "right": ["right_arm"]}}` by its value. It is data, not a
    function, so that validation can tell all that a bound argument could claim.

    `check(args, settings)` returns a problem for each argument that does not suit the profile's
    settings. `refine(args)` returns the manifest with the inputs and outputs that go with these
    literal arguments. `stops` marks a capability that stops its resources instead of owning them.
    """

    def __init__(
        self,
        manifest: Manifest,
        *,
        claims: Claims | None = None,
        check: Check | None = None,
        refine: Callable[[Mapping[str, Any]], Manifest] | None = None,
        stops: bool = False,
    ) -> None:
        # Constraints are checked only on decoding, so a manifest made in Python takes that trip.
        self.manifest = msgspec.convert(msgspec.to_builtins(manifest), Manifest)
        self.claims = claims or {}
        self.check = check
        self.stops = stops
        self._refine = refine
        if unknown := self.claims.keys() - manifest.inputs.keys():
            raise ValueError(f"{manifest.ref} has claims for unknown inputs: {sorted(unknown)}")

    def __repr__(self) -> str:
        return f"<Capability {self.manifest.ref}>"

    def manifest_for(self, args: Mapping[str, Any]) -> Manifest:
        return self.manifest if self._refine is None else self._refine(args)

    def resources(self, args: Mapping[str, Any], unknown: Collection[str] = ()) -> Sequence[str]:
        """What an invocation needs; for an argument in `unknown`, all that it could need."""
        if not self.claims:
            return self.manifest.resources
        names = list(self.manifest.resources)
        for argument, claimed in self.claims.items():
            if argument not in args and argument not in unknown:
                continue
            if not isinstance(claimed, Mapping):
                names += claimed
            elif argument in unknown:
                names += [name for group in claimed.values() for name in group]
            else:
                names += claimed.get(args[argument], ())
        return list(dict.fromkeys(names))

    @property
    def all_resources(self) -> Sequence[str]:
        return self.resources({}, unknown=self.claims)
