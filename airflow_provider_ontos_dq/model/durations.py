from .measures import Duration as Duration
