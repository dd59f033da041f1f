workflow_schema_version: 3
id: stuck-arm
name: An arm that will not stop
workflow:
  id: fetch
  type: sequence
  children:
    - {id: approach, do: demo.move, args: {duration_ms: 500}}
    - {id: reach, do: demo.stuck_action}
    - {id: retreat, do: demo.move, args: {duration_ms: 500}}
