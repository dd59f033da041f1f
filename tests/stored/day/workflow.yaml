workflow_schema_version: 3
id: jars
name: Check jars of seed until one is full
priority: 2
start_when:
  all:
    - {field: battery, op: gt, value: {ref: inputs.reserve}}
    - {not: {field: door_open, op: is_true}}
inputs:
  jars:
    type: list
    items:
      type: object
      fields:
        label: {type: string, title: Jar name}
        slots: {type: list, items: {type: integer}}
        grams: {type: number, title: Packed weight}
        trip: {type: duration_ms, default: 20ms}
  reserve: {type: number, default: 30}
outputs:
  jars: shelf.collected
  ends: {full: shelf.met, spare: spare.met}
  note: {template: "Kept {inputs.reserve}% back"}
workflow:
  - id: spare
    type: repeat
    count: 0
    until: {ref: inputs.reserve, op: gt, value: 0}
    child: {do: demo.fail}
  - id: shelf
    type: for_each
    in: inputs.jars
    as: jar
    until: {ref: weigh.grams, op: within, value: 12.9, tolerance: 0.05}
    collect:
      label: jar.label
      grams: weigh.grams
      verdict: {first: [judge.error.reason, {value: good}]}
    child:
      - id: between
        type: checkpoint
        on_return: {id: again, do: demo.instant_success}
      - id: charged
        type: guard
        while: {field: battery, op: gt, value: {ref: inputs.reserve}, for_ms: 1s}
        child: {id: drive, do: demo.move, timeout_ms: 1h, bind: {duration_ms: jar.trip}}
      - {id: weigh, do: demo.weigh, bind: {slot: jar.slots.0}}
      - {id: settle, type: wait, bind: {duration_ms: jar.trip}}
      - type: fallback
        children:
          - id: judge
            type: if
            condition: {not: {ref: weigh.grams, op: within, value: {ref: jar.grams}, percent: 2}}
            then: {type: fail, reason: off_weight}
          - []
