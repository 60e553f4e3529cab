//! Work on another thread that ends with its owner. A dropped `Task` may still be in the driver, or come to
//! drop the device, as the process exits, and that crashes some drivers.

use std::sync::{Arc, Mutex, PoisonError};

use bevy::tasks::AsyncComputeTaskPool;

/// The thread holds the lock while it works.
pub(super) struct Errand<T>(Arc<Mutex<State<T>>>);

struct State<T> {
    work: Option<Box<dyn FnOnce() -> T + Send>>,
    outcome: Option<T>,
}

impl<T: Send + 'static> Errand<T> {
    pub fn start(work: impl FnOnce() -> T + Send + 'static) -> Self {
        let errand =
            Self(Arc::new(Mutex::new(State { work: Some(Box::new(work)), outcome: None })));
        let state = errand.0.clone();
        let task = AsyncComputeTaskPool::get().spawn(async move {
            let mut state = state.lock().unwrap();
            state.outcome = state.work.take().map(|work| work());
        });
        task.detach();
        errand
    }

    /// It does not wait.
    pub fn take_outcome(&mut self) -> Option<T> {
        assert!(!self.0.is_poisoned(), "work on another thread has panicked");
        self.0.try_lock().ok()?.outcome.take()
    }
}

impl<T> Drop for Errand<T> {
    fn drop(&mut self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) =
            State { work: None, outcome: None };
    }
}

#[test]
fn nothing_of_the_work_outlasts_its_errand() {
    AsyncComputeTaskPool::get_or_init(bevy::tasks::TaskPool::new);
    let device = Arc::new(());
    for wait in 0..200 {
        let held = device.clone();
        let errand = Errand::start(move || {
            std::thread::sleep(std::time::Duration::from_micros(100));
            held
        });
        std::thread::sleep(std::time::Duration::from_micros(wait));
        drop(errand);
        assert_eq!(Arc::strong_count(&device), 1);
    }
}
