# Generated from the controller's rules by: SETTLE_UPDATE=1 go test -run TestRoles
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: settle-layer-manager
rules:
  - apiGroups: ["config.terraform.padok.cloud"]
    resources: [terraformlayers]
    verbs: [get, list, watch, patch]
  - apiGroups: ["config.terraform.padok.cloud"]
    resources: [terraformlayers/status]
    verbs: [patch]
  - apiGroups: ["config.terraform.padok.cloud"]
    resources: [terraformrepositories]
    verbs: [get, list, watch]
  - apiGroups: ["config.terraform.padok.cloud"]
    resources: [terraformpullrequests]
    verbs: [get]
  - apiGroups: ["config.terraform.padok.cloud"]
    resources: [terraformruns]
    verbs: [get, list, watch, create, delete]
  - apiGroups: ["coordination.k8s.io"]
    resources: [leases]
    verbs: [get, list, watch]
  - apiGroups: ["events.k8s.io"]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: settle-layer-manager
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: settle-layer-manager
subjects:
  - kind: ServiceAccount
    name: settle-layer
    namespace: settle-system
