apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  namespace: infra
  name: repo-79cbfe4c4514f2f1fd0b-pr-7
  labels:
    infra.weave.works/branch-planner: "true"
    infra.weave.works/pr-id: "7"
    infra.weave.works/primary-resource: repo
  annotations:
    settle.settle.github.io/copy-of: '{"v":1,"primary":{"namespace":"infra","name":"app"},"source":{"namespace":"infra","name":"repo"},"planner":"flux-system"}'
spec:
  interval: 30s
  url: https://git.example/acme/infra
  ref: {branch: fix}
