//! Whether something can be used in this frame.

use crate::SortError;

pub(crate) type Status<T = ()> = Result<T, Unready>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Unready {
    /// An asset has not arrived.
    Loading,
    /// A kernel is being compiled or checked.
    Compiling,
    Failed(SortError),
}

impl From<SortError> for Unready {
    fn from(error: SortError) -> Self {
        Self::Failed(error)
    }
}

/// What came of preparing something, kept until its inputs change.
pub(crate) struct Prepared<I, T>(Option<(I, Result<T, SortError>)>);

impl<I, T> Default for Prepared<I, T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<I: PartialEq, T> Prepared<I, T> {
    /// While the inputs are not ready, nothing is kept.
    pub fn update(
        &mut self,
        inputs: Status<I>,
        prepare: impl FnOnce(&I) -> Status<T>,
    ) -> Status<&T> {
        self.0.take_if(|(known, _)| inputs.as_ref().ok() != Some(known));
        let inputs = inputs?;
        let (_, outcome) = match &mut self.0 {
            Some(known) => known,
            unknown => match prepare(&inputs) {
                Ok(value) => unknown.insert((inputs, Ok(value))),
                Err(Unready::Failed(error)) => unknown.insert((inputs, Err(error))),
                Err(waiting) => return Err(waiting),
            },
        };
        outcome.as_ref().map_err(|error| error.clone().into())
    }

    pub fn ready(&self) -> Option<&T> {
        self.0.as_ref()?.1.as_ref().ok()
    }
}
