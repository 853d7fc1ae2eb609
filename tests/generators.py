def get_return_value(generator):
    while True:
        try:
            next(generator)
        except StopIteration as stop:
            return stop.value
