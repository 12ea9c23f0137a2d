from django.core.handlers.wsgi import WSGIHandler

from clinstudy.core.startup import start

start()
application = WSGIHandler()
