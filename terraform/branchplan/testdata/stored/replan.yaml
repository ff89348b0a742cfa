# For comment 100 on pull request 7 of the primary infra/app.
placeholder: "<!-- settle-branchplan:v1 c6bf930b9f00acf6 100 -->\nA new plan of `infra/app` is under way."
annotations:
  infra.weave.works/comment-id: "101"
  settle.settle.github.io/replanned: '{"v":1,"comment":100,"created":"2026-01-02T03:04:05Z"}'
