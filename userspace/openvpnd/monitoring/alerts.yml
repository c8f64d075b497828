# SPDX-License-Identifier: MIT
# Prometheus alert rules for openvpnd's metrics. Name this file in rule_files.
groups:
  - name: openvpnd
    rules:
      # The second half finds our targets, whatever their job is called.
      - alert: OpenvpndDown
        expr: up == 0 and on (job, instance) last_over_time(openvpnd_info[1d])
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: openvpnd on {{ $labels.instance }} does not answer

      - alert: OpenvpndKeepsRestarting
        expr: changes(openvpnd_start_time_seconds[15m]) >= 3
        labels:
          severity: warning
        annotations:
          summary: openvpnd on {{ $labels.instance }} keeps restarting

      - alert: OpenvpndLeftTheModule
        expr: >-
          openvpnd_info{dataplane="tun"}
          and on (job, instance) last_over_time(openvpnd_info{dataplane="dco"}[1d])
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: openvpnd on {{ $labels.instance }} ran on the kernel module, and now runs on tun
          description: The log says why. After a kernel upgrade, run 'ovpnctl doctor'.

      - alert: OpenvpndExpiresSoon
        expr: (openvpnd_expiry_time_seconds - time() > 0) < 30 * 86400
        labels:
          severity: warning
        annotations:
          summary: The {{ $labels.of }} of {{ $labels.instance }} expires in {{ $value | humanizeDuration }}

      - alert: OpenvpndExpired
        expr: openvpnd_expiry_time_seconds <= time()
        labels:
          severity: critical
        annotations:
          summary: The {{ $labels.of }} of {{ $labels.instance }} has expired

      - alert: OpenvpndTurnsClientsAway
        expr: increase(openvpnd_failures_total{cause=~"full|overload"}[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has no room for clients ({{ $labels.cause }})"
          description: See max-clients, the size of the address pool, and connect-freq.

      - alert: OpenvpndManyRefusals
        expr: rate(openvpnd_failures_total{cause=~"certificate|login|policy|cipher"}[5m]) * 60 > 10
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} refuses over 10 clients a minute ({{ $labels.cause }})"
          description: Someone is guessing passwords, or a login service or a hook is failing.

      # A healthy server drops link-local packets, and those for clients that have left.
      - alert: OpenvpndDropsPackets
        expr: >-
          (sum by (job, instance)
            (rate(openvpnd_drops_total{reason!~"rx_link_local|rx_no_peer|tx_no_peer"}[5m])) > 10)
          > 0.01 * sum by (job, instance) (rate(openvpnd_link_packets_total[5m]))
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} drops over 1% of its packets"
          description: "'ovpnctl top' shows whose they are, and 'ovpnctl show' why."

      - alert: OpenvpndTunnelDown
        expr: openvpnd_connected == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The tunnel of {{ $labels.instance }} is down
