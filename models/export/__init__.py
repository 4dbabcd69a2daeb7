"""Loss models in the forms that other simulators and emulators take."""
