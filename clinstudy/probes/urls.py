from django.urls import path

from clinstudy.probes import builder_pages, monitor_pages

urlpatterns = [
    path("probes/", builder_pages.probes, name="probes"),
    path("probes/<int:number>/", builder_pages.probe, name="probe"),
    path("probes/<int:number>/pairs.csv", builder_pages.pairs_table, name="probe-pairs"),
    path("monitor/", monitor_pages.monitor, name="monitor"),
    path("monitor/<int:number>/", monitor_pages.chat, name="chat"),
    path("monitor/<int:number>/turns/<int:turn>/", monitor_pages.turn, name="chat-turn"),
]
