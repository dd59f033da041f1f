workflow_schema_version: 3
id: post
name: Take the post round
description: Stops at each room and asks. Breaks off to charge if the battery runs low.
profile_id: tiago-sim
inputs:
  rooms: {type: list, items: {type: map_location}, default: [reception, kitchen, lounge]}
outputs:
  answers: stops.collected
workflow:
  type: fallback
  description: Deliver, or else charge
  errors: [guard_tripped]
  children:
    - - type: guard
        while: {field: battery, op: gt, value: 20}
        child:
          id: stops
          type: for_each
          in: inputs.rooms
          as: room
          collect: handover.answer
          child:
            - {type: checkpoint}
            - {do: navigation.goto_location, bind: {target: room}}
            - type: fallback
              description: Hand over, or move on
              errors: [no_answer]
              children:
                - id: handover
                  type: ask
                  bind: {text: {template: "Is there post for {room} in the tray?"}}
                  choices: [Taken, None for us]
                  timeout_ms: 60000
                - {do: speech.say, args: {text: Nobody is here. I will move on.}}
      - {type: checkpoint}
      - {do: navigation.goto_location, args: {target: home}}
    - type: sequence
      description: Go and charge
      children:
        - {do: navigation.goto_location, args: {target: home}}
        - {type: fail, reason: battery_low, message: The battery ran low and the robot went home.}
