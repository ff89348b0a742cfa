apiVersion: infra.contrib.fluxcd.io/v1alpha2
kind: Terraform
metadata:
  namespace: infra
  name: app-pr-7
  labels:
    infra.weave.works/branch-planner: "true"
    infra.weave.works/pr-id: "7"
    infra.weave.works/primary-resource: app
  annotations:
    settle.settle.github.io/copy-of: '{"v":1,"primary":{"namespace":"infra","name":"app"},"source":{"namespace":"infra","name":"repo"},"planner":"flux-system"}'
spec:
  interval: 1h
  sourceRef: {kind: GitRepository, namespace: infra, name: repo-79cbfe4c4514f2f1fd0b-pr-7}
  planOnly: true
  force: false
  destroyResourcesOnDeletion: false
  storeReadablePlan: human
  backendConfig: {secretSuffix: app, inClusterConfig: true}
