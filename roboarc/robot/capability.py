"""A capability: its manifest, and what about it a manifest cannot say."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import msgspec

from roboarc.contracts.manifest import Manifest

Claims = Mapping[str, Sequence[str] | Mapping[Any, Sequence[str]]]
Check = Callable[[Mapping[str, Any], Any], Mapping[str, str]]


class Capability:
    """One thing that a robot can do: its manifest, and what a manifest cannot say.

    `claims` adds resources by argument: `{"yaw": ["head"]}` when that argument is given, or
    `{"side": {"left": ["left_arm"], "right": ["right_arm"]}}` by its value. It is data, not a
    function, so that validation can tell all that a bound argument could claim.

    `check(args, settings)` returns a problem for each argument that does not suit the profile's
    settings. `refine(args)` returns the manifest with the inputs and outputs that go with these
    literal arguments. `stops` marks a capability that stops its resources instead of owning them.
    `resumable` marks one that a pause may stop and call again: driving to a place, not dispensing.
    `caveat` says what is not known of its stops. Validation gives it as a warning, and screens
    then call a stop "reported", not "confirmed". A stop that has one lifts no quarantine.
    """

    def __init__(
        self,
        manifest: Manifest,
        *,
        claims: Claims | None = None,
        check: Check | None = None,
        refine: Callable[[Mapping[str, Any]], Manifest] | None = None,
        stops: bool = False,
        resumable: bool = False,
        caveat: str | None = None,
    ) -> None:
        # Constraints are checked only on decoding, so a manifest made in Python takes that trip.
        self.manifest = msgspec.convert(msgspec.to_builtins(manifest), Manifest)
        self.claims = claims or {}
        self.check = check
        self.stops = stops
        self.resumable = resumable
        self.caveat = caveat
        self._refine = refine
        if unknown := self.claims.keys() - manifest.inputs.keys():
            raise ValueError(f"{manifest.ref} has claims for unknown inputs: {sorted(unknown)}")

    def __repr__(self) -> str:
        return f"<Capability {self.manifest.ref}>"

    def manifest_for(self, args: Mapping[str, Any]) -> Manifest:
        """The manifest, as `refine` makes it for these literal arguments."""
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
        """All that it could hold, whatever its arguments."""
        return self.resources({}, unknown=self.claims)
