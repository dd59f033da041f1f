workflow_schema_version: 3
id: check
name: Check one vial
description: Fails if it is too heavy.
inputs:
  slot: {type: integer}
  limit: {type: number}
outputs:
  grams: weigh.grams
workflow:
  - {id: weigh, do: demo.weigh, bind: {slot: inputs.slot}}
  - type: if
    condition: {all: [{ref: weigh.grams, op: gt, value: 12.5}, {ref: inputs.limit, op: gt, value: 0}]}
    then: {type: fail, reason: heavy}
