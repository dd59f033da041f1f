workflow_schema_version: 3
id: tiago-guide
name: Greet a guest and lead the way
profile_id: tiago-sim
inputs:
  destination: {type: map_location, default: lounge, title: Where to lead the guest}
workflow:
  id: guide
  type: sequence
  children:
    - {id: guest, do: sense.wait, args: {field: face, op: is_true}}
    - id: visit
      type: ensure
      child:
        id: escort
        type: sequence
        children:
          - id: welcome
            type: parallel_all
            children:
              - {id: face-guest, do: head.look_at, args: {x: 0.6, y: -0.7, z: 1.4}}
              - id: greet
                do: speech.say
                bind: {text: {template: "Hello, {guest.value}. Please follow me."}}
          - {id: face-ahead, do: head.look_at, args: {x: 2.0, y: 0.0, z: 1.1}}
          - id: way
            type: race  # The drive ends when the robot arrives, or when the guest says "stop".
            children:
              - id: lead
                type: guard
                while: {field: battery, op: gt, value: 20}
                child:
                  id: tries
                  type: retry
                  attempts: 3
                  delay_ms: 1s
                  child: {id: drive, do: navigation.goto_location, bind: {target: inputs.destination}}
              - {id: told-to-stop, do: sense.wait, args: {field: transcript, op: says, value: stop}}
          - id: part
            type: if
            condition: {ref: way.winner, op: eq, value: lead}
            then: {id: arrived, do: speech.say, bind: {text: {template: "Here we are, {guest.value}."}}}
            else: {id: halted, do: speech.say, args: {text: "All right, I will leave you here."}}
      cleanup: {id: return-home, do: navigation.goto_location, args: {target: home}}
      cleanup_timeout_ms: 90s
