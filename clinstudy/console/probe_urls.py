from django.urls import path

from clinstudy.console import monitor, probes

urlpatterns = [
    path("probes/", probes.probes, name="probes"),
    path("probes/<int:number>/", probes.probe, name="probe"),
    path("probes/<int:number>/pairs.csv", probes.pairs_table, name="probe-pairs"),
    path("monitor/", monitor.monitor, name="monitor"),
    path("monitor/<int:number>/", monitor.chat, name="chat"),
    path("monitor/<int:number>/turns/<int:turn>/", monitor.turn, name="chat-turn"),
]
