workflow_schema_version: 3
id: stored-3
name: Every part of version 3 that needs no sense and no person
holds: [arm]
inputs:
  vials:
    type: list
    items: {type: object, fields: {slot: {type: integer}, label: {type: string, default: none}}}
    default: [{slot: 1, label: salt}, {slot: 5}, {slot: 3}]
  pause_ms: {type: duration_ms, default: 40}
outputs:
  grams: rack.collected
workflow:
  - id: rack
    type: for_each
    in: inputs.vials
    as: vial
    collect: check.grams
    child:
      type: fallback
      errors: [heavy]
      children:
        - {id: check, type: call, workflow: check.yaml, args: {limit: 12.5}, bind: {slot: vial.slot}}
        - id: tell
          do: demo.instant_success@1
          bind: {value: {template: "{vial.label}: {check.error.reason}"}}
  - {type: wait, bind: {duration_ms: inputs.pause_ms}}
  - type: repeat
    count: 5
    until: {any: [{ref: echo.value, op: eq, value: ok}, {ref: inputs.pause_ms, op: gt, value: 99}]}
    child: {id: echo, do: demo.instant_success, bind: {value: {value: ok}}}
  - {type: retry, attempts: 2, errors: [late], child: {type: fail, reason: done, message: All done.}}
