# promtool test rules alerts-test.yml
# Each rule gets series that must fire it, and series that must not.  There is a value a minute.
rule_files: [alerts.yml]

tests:
  # A drop in a thousand is let pass, and so is a trickle on an idle link.  "half" lacks a series.
  - interval: 1m
    input_series:
      - {series: 'dpscope_nic_rx_packets_total{interface="bad"}', values: 0+60000x40}
      - {series: 'dpscope_nic_rx_packets_total{interface="busy"}', values: 0+6000000x40}
      - {series: 'dpscope_nic_rx_packets_total{interface="idle"}', values: 0x40}
      - {series: 'dpscope_nic_rx_packets_total{interface="half"}', values: 0+60000x40}
      - {series: 'dpscope_nic_rx_dropped_total{interface="half"}', values: 0+180x40}
      - {series: 'dpscope_nic_rx_dropped_total{interface="bad"}', values: 0+120x40}
      - {series: 'dpscope_nic_rx_dropped_total{interface="busy"}', values: 0+600x40}
      - {series: 'dpscope_nic_rx_dropped_total{interface="idle"}', values: 0+30x40}
      - {series: 'dpscope_nic_rx_missed_errors_total{interface="bad"}', values: 0+60x40}
      - {series: 'dpscope_nic_rx_missed_errors_total{interface="busy"}', values: 0x40}
      - {series: 'dpscope_nic_rx_missed_errors_total{interface="idle"}', values: 0x40}
    alert_rule_test:
      - alertname: InterfaceDropsPackets
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, interface: bad}
            exp_annotations:
              summary: bad drops 3 packets/s on receipt
          - exp_labels: {severity: warning, interface: half}
            exp_annotations:
              summary: half drops 3 packets/s on receipt

  # A reset is no error.
  - interval: 1m
    input_series:
      - {series: 'dpscope_nic_rx_errors_total{interface="bad"}', values: 0+60x40}
      - {series: 'dpscope_nic_tx_errors_total{interface="bad"}', values: 0+60x40}
      - {series: 'dpscope_nic_tx_errors_total{interface="half"}', values: 0+60x40}
      - {series: 'dpscope_nic_rx_errors_total{interface="reset"}', values: 9000x20 0x20}
      - {series: 'dpscope_nic_tx_errors_total{interface="reset"}', values: 0x40}
    alert_rule_test:
      - alertname: InterfaceHasErrors
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, interface: bad}
            exp_annotations:
              summary: bad has 2 errors/s
          - exp_labels: {severity: warning, interface: half}
            exp_annotations:
              summary: half has 1 errors/s

  # A host's cores are added up.
  - interval: 1m
    input_series:
      - {series: 'dpscope_cpu_softnet_drops_total{instance="a",cpu="0"}', values: 0+45x40}
      - {series: 'dpscope_cpu_softnet_drops_total{instance="a",cpu="1"}', values: 0+45x40}
      - {series: 'dpscope_cpu_softnet_drops_total{instance="b",cpu="0"}', values: 0+45x40}
    alert_rule_test:
      - alertname: BacklogOverflows
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: Full backlog queues drop 1.5 packets/s

  - interval: 1m
    input_series:
      - {series: 'dpscope_cpu_softirq_seconds_total{cpu="0"}', values: 0+30x40}
      - {series: 'dpscope_cpu_softirq_seconds_total{cpu="1"}', values: 0+57x40}
    alert_rule_test:
      - alertname: CoreIsFullOfSoftirqs
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, cpu: '1'}
            exp_annotations:
              summary: CPU 1 spends 95% in softirqs

  # One burst is let pass.
  - interval: 1m
    input_series:
      - {series: 'dpscope_drop_udp_receive_buffer_errors_total{instance="a"}', values: 0+300x40}
      - {series: 'dpscope_drop_udp_receive_buffer_errors_total{instance="b"}', values: 0x32 90000x7}
    alert_rule_test:
      - alertname: UdpBuffersOverflow
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: Full UDP sockets drop 5 packets/s

  # A reason's first burst fires, though nothing follows it.  A few drops and routine ones do not.
  - interval: 1m
    input_series:
      - {series: 'dpscope_drop_packets_total{reason="NO_SOCKET"}', values: 0x33 4000x6}
      - {series: 'dpscope_drop_packets_total{reason="TCP_CSUM"}', values: 0x33 20x6}
      - {series: 'dpscope_drop_packets_total{reason="TCP_OLD_DATA"}', values: 0+9000x40}
    alert_rule_test:
      - alertname: KernelDropsPackets
        eval_time: 35m30s
        exp_alerts:
          - exp_labels: {severity: warning, reason: NO_SOCKET}
            exp_annotations:
              summary: The kernel has dropped about 4k packets as NO_SOCKET

  # A new cause has no series until its first burst, and is then scraped as zero first.
  - interval: 1m
    input_series:
      - {series: 'dpscope_ovs_drop_packets_total{bridge="new"}', values: _x33 0 4000x6}
      - {series: 'dpscope_ovs_drop_packets_total{bridge="old"}', values: 4000x40}
    alert_rule_test:
      - alertname: OvsDropsPackets
        eval_time: 35m30s
        exp_alerts:
          - exp_labels: {severity: info, bridge: new}
            exp_annotations:
              summary: new has dropped about 4k packets

  - interval: 1m
    input_series:
      - {series: 'dpscope_ovs_datapath_lost_total{datapath="system@ovs-system"}', values: 0+240x40}
      - {series: 'dpscope_ovs_datapath_lost_total{datapath="netdev@ovs-netdev"}', values: 500x40}
    alert_rule_test:
      - alertname: OvsLosesUpcalls
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, datapath: system@ovs-system}
            exp_annotations:
              summary: system@ovs-system loses 4 upcalls/s

  - interval: 1m
    input_series:
      - {series: 'dpscope_dpdk_rx_missed_total{device="net_af_xdp0"}', values: 0+120000x40}
      - {series: 'dpscope_dpdk_rx_missed_total{device="net_af_xdp1"}', values: 500x40}
    alert_rule_test:
      - alertname: DpdkPortMissesPackets
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, device: net_af_xdp0}
            exp_annotations:
              summary: net_af_xdp0 misses 2k packets/s

  - interval: 1m
    input_series:
      - {series: 'up{job="dpscope",instance="a"}', values: 1x10 0x30}
      - {series: 'up{job="dpscope",instance="b"}', values: 1x40}
      - {series: 'up{job="other",instance="a"}', values: 0x40}
    alert_rule_test:
      - alertname: DpscopeIsDown
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: dpscope, instance: a}
            exp_annotations:
              summary: dpscope cannot be scraped

  - interval: 1m
    input_series:
      - {series: 'dpscope_source_stale{source="ovs"}', values: 0x10 1x30}
      - {series: 'dpscope_source_stale{source="nic"}', values: 0x40}
    alert_rule_test:
      - alertname: DpscopeSourceIsStale
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, source: ovs}
            exp_annotations:
              summary: The source ovs is no longer read

  # One failure is let pass.
  - interval: 1m
    input_series:
      - {series: 'dpscope_sampler_read_failures_total{source="ovs"}', values: 0+60x40}
      - {series: 'dpscope_sampler_read_failures_total{source="nic"}', values: 0x32 1x7}
    alert_rule_test:
      - alertname: DpscopeSourceFails
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, source: ovs}
            exp_annotations:
              summary: The source ovs fails; the journal says why

  - interval: 1m
    input_series:
      - {series: 'dpscope_omitted_series{metric="dpscope_nic_rx_packets_total"}', values: 12x40}
      - {series: 'dpscope_omitted_series{metric="dpscope_doca_packets_total"}', values: 999000x40}
    alert_rule_test:
      - alertname: DpscopeOmitsSeries
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: info, metric: dpscope_nic_rx_packets_total}
            exp_annotations:
              summary: 12 series of dpscope_nic_rx_packets_total are left out; raise --max-series
