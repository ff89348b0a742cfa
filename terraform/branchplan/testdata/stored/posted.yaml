# For the plan "Plan: 1 to add\n" on pull request 7 of the primary infra/app, after comment 100 asked for it.
marker: "<!-- settle-branchplan:v1 c6bf930b9f00acf6 100 e92bd4c05ffb2d02 -->"
annotations:
  infra.weave.works/comment-id: "" # removed
  settle.settle.github.io/replanned: '{"v":1,"comment":100,"created":"2026-01-02T03:00:00Z"}'
  settle.settle.github.io/posted: '{"v":1,"request":100,"plannedAt":"2026-01-02T03:04:05Z","revision":"fix@sha1:abc","digest":"e92bd4c05ffb2d02"}'
