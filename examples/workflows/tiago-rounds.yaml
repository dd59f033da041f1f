workflow_schema_version: 3
id: tiago-rounds
name: Closing-time rounds
profile_id: tiago-sim
workflow:
  id: rounds
  type: sequence
  children:
    - {id: to-kitchen, do: navigation.goto_location, args: {target: kitchen}}
    - {id: check-counter, do: head.look_at, args: {frame: map, x: 5.7, y: -1.0, z: 0.85}}
    - {id: announce, do: speech.say, args: {text: The building closes in ten minutes.}}
    - {id: to-home, do: navigation.goto_location, args: {target: home}}
