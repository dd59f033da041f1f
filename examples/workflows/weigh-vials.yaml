workflow_schema_version: 3
id: weigh-vials
name: Weigh a rack of vials
description: Gives one weight for each slot. A vial that is too heavy ends the work.
profile_id: mock
inputs:
  slots:
    type: list
    items: {type: integer}
    default: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24]
  attempts: {type: integer, default: 3, minimum: 1, description: How often to try each vial.}
outputs:
  grams: rack.collected
workflow:
  id: session
  type: ensure
  child:
    id: rack
    type: for_each
    in: inputs.slots
    as: slot
    collect: weigh.grams
    child:
      - {id: next-vial, type: checkpoint}
      - type: retry
        bind: {attempts: inputs.attempts}
        errors: [capability_timeout]
        child: {id: weigh, do: demo.weigh, bind: {slot: slot}, timeout_ms: 2000}
      - type: if
        condition: {ref: weigh.grams, op: gt, value: 15}
        then:
          type: fail
          reason: overfilled
          bind: {message: {template: "The vial in slot {slot} weighs {weigh.grams} g."}}
  cleanup: {id: park, do: demo.move, args: {duration_ms: 300}}
  cleanup_timeout_ms: 3000
