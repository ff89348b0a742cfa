- kind: deny # no applies in production from Friday afternoon to Monday morning
  schedule: CRON_TZ=Europe/Paris 0 16 * * fri
  duration: 64h
  layers: [prod-*]
  actions: [apply]
