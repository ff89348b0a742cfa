# An automation after two launches, as this release stores it.
apiVersion: policy.open-cluster-management.io/v1beta1
kind: PolicyAutomation
metadata:
  name: pa
  uid: 6f1c1d0e-8a55-4a0b-9d0c-3f6f1b2f7a10
  generation: 1
  annotations:
    settle.settle.github.io/launches: '{"v":1,"everyEvent":{"n":2,"at":"2024-05-01T09:00:00Z"}}'
    settle.settle.github.io/automation: '{"v":1,"state":"Watching","conditions":[{"type":"Ready","status":"True","observedGeneration":1,"lastTransitionTime":"2024-05-01T08:00:00Z","reason":"Watching","message":"each new violation launches a job"}]}'
spec:
  policyRef: policy
  mode: everyEvent
  automationDef: {name: ticket, secret: awx}
