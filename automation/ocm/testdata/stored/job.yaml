# Its third job, which is not yet committed.
apiVersion: tower.ansible.com/v1alpha1
kind: AnsibleJob
metadata:
  name: pa-everyevent-bdc12c8b4d
  labels:
    policy.open-cluster-management.io/policyautomation-name: pa
  annotations:
    policy.open-cluster-management.io/policyautomation-generation: "1"
    policy.open-cluster-management.io/policyautomation-resource-version: "2"
    settle.settle.github.io/automation-name: pa
    settle.settle.github.io/automation-uid: 6f1c1d0e-8a55-4a0b-9d0c-3f6f1b2f7a10
    settle.settle.github.io/launch-kind: everyEvent
    settle.settle.github.io/launch-number: "3"
    settle.settle.github.io/launch-time: "2024-05-01T10:00:00Z"
  finalizers: [settle.settle.github.io/launch-record]
spec:
  extra_vars:
    target_clusters: [c1]
