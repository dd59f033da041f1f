workflow_schema_version: 3
id: errand
name: Run an errand
priority: 5
inputs:
  trip: {type: duration_ms, default: 20ms}
outputs: {arrived: go.completed}
workflow: {id: go, do: demo.move, bind: {duration_ms: inputs.trip}}
