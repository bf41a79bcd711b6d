apiVersion: 1
datasources:
  - name: Tempo
    uid: tempo
    type: tempo
    access: proxy
    url: http://tempo:3200
    isDefault: true
    jsonData:
      tracesToProfiles:
        datasourceUid: pyroscope
        # Wall time, since a request that only waited has no CPU samples.
        profileTypeId: wall:wall:nanoseconds:wall:nanoseconds
        tags: [{key: service.name, value: service_name}]

  - name: Pyroscope
    uid: pyroscope
    type: grafana-pyroscope-datasource
    access: proxy
    url: http://pyroscope:4040
