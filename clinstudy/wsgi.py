from django.core.handlers.wsgi import WSGIHandler

from clinstudy.startup import start

start()
application = WSGIHandler()
