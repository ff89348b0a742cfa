# What a release has stored, and every later one must read. Never regenerate it.
apiVersion: v2.edp.epam.com/v1
kind: Jenkins
metadata:
  name: jenkins-with-a-name-that-is-longer-than-the-value-of-a-label-may-be
  annotations:
    settle.settle.github.io/lifecycle: >-
      {"v":1,"conditions":[{"type":"Ready","status":"False","lastTransitionTime":"2026-01-01T11:59:54Z","reason":"Forbidden","message":"quota"}],
      "records":{"setback":{"condition":"PasswordReady","reason":"Forbidden","message":"quota","failures":3,"at":"2026-01-01T12:00:00Z","basis":"3393a5710dd299b8"}}}
status:
  status: created
  available: false
