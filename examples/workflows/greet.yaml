workflow_schema_version: 3
id: greet
name: Greet someone by name
inputs:
  who: {type: string, default: stranger}
workflow:
  id: greeting
  type: parallel_all
  children:
    - {id: hello, do: speech.say, bind: {text: {template: "Hello, {inputs.who}!"}}}
    - {id: nod, do: behavior.play, args: {name: nod, duration_ms: 1600}}
