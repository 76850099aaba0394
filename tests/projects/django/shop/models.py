from django.db import models

from shop import options  # noqa: F401


class Order(models.Model):
    total = models.PositiveIntegerField()
