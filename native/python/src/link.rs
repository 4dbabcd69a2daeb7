//! The lab's link. Descriptions and reports cross as JSON, so that a new option needs no change here.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    #[cfg(target_os = "linux")]
    module.add_class::<running::Link>()?;
    module.add_function(wrap_pyfunction!(guest_files, module)?)?;
    module.add_function(wrap_pyfunction!(check_queue, module)?)
}

fn refuse(reason: impl ToString) -> PyErr {
    PyValueError::new_err(reason.to_string())
}

#[pyfunction]
fn check_queue(options: &str) -> PyResult<()> {
    lossprint_link::queue::build(serde_json::from_str(options).map_err(refuse)?).map(drop).map_err(refuse)
}

/// The virtual guest's program and its link, as `build.rs` made them. They are empty where no guest can run.
#[pyfunction]
fn guest_files() -> (&'static [u8], &'static [u8]) {
    (include_bytes!(concat!(env!("OUT_DIR"), "/guest")), include_bytes!(concat!(env!("OUT_DIR"), "/link.so")))
}

#[cfg(target_os = "linux")]
mod running {
    use lossprint_link::record;
    use lossprint_link::runner::Runner;
    use pyo3::prelude::*;

    use super::refuse;

    #[pyclass(frozen)]
    pub struct Link(Runner);

    #[pymethods]
    impl Link {
        #[classattr]
        const DROP_COLUMNS: &str = record::DROP_COLUMNS;

        #[new]
        fn new(spec: &str) -> PyResult<Self> {
            Ok(Self(Runner::start(serde_json::from_str(spec).map_err(refuse)?)?))
        }

        fn set_up(&self, py: Python<'_>, host: usize, up: bool) -> PyResult<()> {
            Ok(py.detach(|| self.0.set_up(host, up))?)
        }

        fn report(&self, py: Python<'_>) -> PyResult<String> {
            serde_json::to_string(&py.detach(|| self.0.report())?).map_err(refuse)
        }

        fn take_drops(&self, py: Python<'_>) -> PyResult<String> {
            Ok(py.detach(|| self.0.take_drops())?)
        }
    }
}
