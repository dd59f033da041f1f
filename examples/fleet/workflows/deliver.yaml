workflow_schema_version: 3
id: deliver
name: Deliver a parcel
profile_id: tiago-sim
inputs:
  room: {type: map_location}
start_when: {field: battery, op: gt, value: 30}   # A robot with less leaves it to the others.
workflow:
  - {do: navigation.goto_location, bind: {target: inputs.room}}
  - {do: speech.say, args: {text: Here is your parcel.}}
