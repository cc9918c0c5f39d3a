# Alert rules to start from.  The thresholds are examples: set your own.
# A rule whose source is not served stays silent.
groups:
  - name: dpscope-packets
    rules:
      # A counter that was reset has no series until it counts again, and a sum with it has none.
      - alert: InterfaceDropsPackets
        expr: |
          (rate(dpscope_nic_rx_dropped_total[5m]) + rate(dpscope_nic_rx_missed_errors_total[5m])
            or rate(dpscope_nic_rx_dropped_total[5m]) or rate(dpscope_nic_rx_missed_errors_total[5m]))
            > 1 + 0.001 * rate(dpscope_nic_rx_packets_total[5m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.interface }} drops {{ humanize $value }} packets/s on receipt'

      - alert: InterfaceHasErrors
        expr: |
          (rate(dpscope_nic_rx_errors_total[5m]) + rate(dpscope_nic_tx_errors_total[5m])
            or rate(dpscope_nic_rx_errors_total[5m]) or rate(dpscope_nic_tx_errors_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.interface }} has {{ humanize $value }} errors/s'

      - alert: BacklogOverflows
        expr: sum without (cpu) (rate(dpscope_cpu_softnet_drops_total[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'Full backlog queues drop {{ humanize $value }} packets/s'

      - alert: CoreIsFullOfSoftirqs
        expr: rate(dpscope_cpu_softirq_seconds_total[5m]) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'CPU {{ $labels.cpu }} spends {{ humanizePercentage $value }} in softirqs'

      # Needs -s +drop.
      - alert: UdpBuffersOverflow
        expr: rate(dpscope_drop_udp_receive_buffer_errors_total[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'Full UDP sockets drop {{ humanize $value }} packets/s'

      # Needs -s +drop.  One burst is enough.  A healthy host has the reasons that are left out.
      - alert: KernelDropsPackets
        expr: |
          increase(dpscope_drop_packets_total{
            reason!~"NOT_SPECIFIED|SOCKET_CLOSE|QUEUE_PURGE|UNIX_(DISCONNECT|SKIP_OOB)|OTHERHOST",
            reason!~"UNHANDLED_PROTO|LOCAL_MAC|IPV6DISABLED|IPV6_NDISC_NS_OTHERHOST",
            reason!~"TCP_(OLD_(DATA|ACK|SEQUENCE)|INVALID_SEQUENCE|OFOMERGE|RESET|CLOSE|ABORT_ON_DATA)",
            reason!~"TCP_(FLAGS|RFC7323_PAWS_ACK|RFC7323_TW_PAWS)"}[5m]) > 100
        labels: {severity: warning}
        annotations:
          summary: 'The kernel has dropped about {{ humanize $value }} packets as {{ $labels.reason }}'

      # Needs -s +ovs.  One burst is enough.
      - alert: OvsDropsPackets
        expr: increase(dpscope_ovs_drop_packets_total[5m]) > 100
        labels: {severity: info}
        annotations:
          summary: '{{ $labels.bridge }} has dropped about {{ humanize $value }} packets'

      # Needs -s +ovs.
      - alert: OvsLosesUpcalls
        expr: rate(dpscope_ovs_datapath_lost_total[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.datapath }} loses {{ humanize $value }} upcalls/s'

      # Needs -s +dpdk.
      - alert: DpdkPortMissesPackets
        expr: rate(dpscope_dpdk_rx_missed_total[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.device }} misses {{ humanize $value }} packets/s'

  # While one of these fires, the silence of the others means nothing.
  - name: dpscope-health
    rules:
      - alert: DpscopeIsDown
        expr: up{job="dpscope"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'dpscope cannot be scraped'

      - alert: DpscopeSourceIsStale
        expr: dpscope_source_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The source {{ $labels.source }} is no longer read'

      - alert: DpscopeSourceFails
        expr: rate(dpscope_sampler_read_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'The source {{ $labels.source }} fails; the journal says why'

      # Flows, entries and processes are expected to pass the cap.  One metric speaks for each table.
      - alert: DpscopeOmitsSeries
        expr: |
          dpscope_omitted_series{metric=~"dpscope_(nic_rx_packets|cpu_softirq_seconds|dpdk_rx_missed)_total"} > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: '{{ $value }} series of {{ $labels.metric }} are left out; raise --max-series'
