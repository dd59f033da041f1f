workflow_schema_version: 3
id: weigh
name: Check the fill of each vial
profile_id: lab-cell
inputs:
  vials:
    type: list
    items:
      type: object
      fields:
        label: {type: string, required: true}
        slot: {type: string, required: true}
        expected: {type: number, required: true, title: Expected (g)}
    default:
      - {label: "0041", slot: A1, expected: 12.5}
      - {label: "0044", slot: A4, expected: 12.5}
outputs:
  rows: each.collected
workflow:
  type: ensure
  child:
    id: each
    type: for_each
    in: inputs.vials
    as: vial
    collect:
      label: vial.label
      grams: weigh.grams
      verdict: {first: [check.error.reason, {value: good}]}
    child:
      - id: next-vial
        type: checkpoint
        on_return:
          id: tidy
          type: ask
          text: Open the door, put every vial back in its slot, and shut it.
          choices: [Done]
      # A bad vial gets a row that says so. Any other failure ends the run.
      - type: fallback
        errors: [no_vial, unsteady, wrong_fill]
        children:
          - id: check
            type: sequence
            children:
              - {id: to-slot, do: arm.move, bind: {to: vial.slot}}
              - {id: take, do: gripper.take}
              - {id: to-balance, do: arm.move, args: {to: balance}}
              - {id: load, do: gripper.put}
              - type: ensure  # The vial goes back, however the weighing ends.
                child:
                  type: retry
                  attempts: 3
                  errors: [unsteady]
                  child: {id: weigh, do: balance.weigh}
                cleanup:
                  - {id: unload, do: gripper.take}
                  - {id: back, do: arm.move, bind: {to: vial.slot}}
                  - {id: put-back, do: gripper.put}
                cleanup_timeout_ms: 20s
              - type: if
                condition:
                  not: {ref: weigh.grams, op: within, value: {ref: vial.expected}, percent: 1}
                then: {type: fail, reason: wrong_fill}
          - []
  cleanup: {id: park, do: arm.move, args: {to: home}}
  cleanup_timeout_ms: 10s
