# As runs.yaml, with marks that also hold the digest of the repository prod/infra, the branch main and the path envs/app.
uid: 6f1c2a9e-0d3b-4c57-9a41-7be2f0c8d915
layer: production-eu-west-1-payments-platform-shared-network-and-dns-zones-v2
label: production-eu-west-1-payments-platform-shared-networ-da6244e479
plan: production-eu-west-1-payments-platform-shared-n-plan-920fcc00f8
planMark: '{"version":1,"sequence":1,"source":"84525d12a4e95c62"}'
apply: production-eu-west-1-payments-platform-shared--apply-0f6a0a224d
applyMark: '{"version":1,"sequence":2,"sum":"s1","source":"84525d12a4e95c62"}'
