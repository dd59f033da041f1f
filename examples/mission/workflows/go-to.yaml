workflow_schema_version: 3
id: go-to
name: Go to a place
profile_id: tiago-sim
inputs:
  place: {type: map_location, default: home}
workflow: {do: navigation.goto_location, bind: {target: inputs.place}}
