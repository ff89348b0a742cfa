apiVersion: policy.open-cluster-management.io/v1beta1
kind: PolicyAutomation
metadata:
  name: open-ticket
spec:
  policyRef: etcd-encrypted
  mode: everyEvent
  delayAfterRunSeconds: 600
  automationDef:
    name: ticket # the job template in AWX
    secret: awx
    extra_vars:
      queue: ops
