workflow_schema_version: 3
id: weigh
name: Weigh vials from the rack
profile_id: lab-cell
inputs:
  vials: {type: list, items: {type: string}, default: [A1, A2]}
outputs:
  grams: each.collected
workflow:
  type: ensure
  child:
    id: each
    type: for_each
    in: inputs.vials
    as: vial
    collect: weigh.grams
    child:
      - {do: arm.move, args: {to: rack}}
      - {do: gripper.set, args: {closed: true}}
      - {do: arm.move, args: {to: balance}}
      - {do: gripper.set, args: {closed: false}}
      - {type: retry, attempts: 2, errors: [unsteady], child: {id: weigh, do: balance.weigh}}
  cleanup: {id: park, do: arm.move, args: {to: home}}
  cleanup_timeout_ms: 5000
