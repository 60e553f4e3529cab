//! Catches the errors that wgpu would panic on.

use std::{
    pin::Pin,
    task::{Context, Poll, Waker},
};

use wgpu::{Backend, ErrorFilter};

trait ErrorFuture: Future<Output = Option<wgpu::Error>> + wgpu::WasmNotSend {}
impl<F: Future<Output = Option<wgpu::Error>> + wgpu::WasmNotSend> ErrorFuture for F {}

/// Whether there was an error. Only a browser does not say at once.
pub(super) struct Caught(Pin<Box<dyn ErrorFuture>>);

impl Caught {
    /// Not to be called again once it is ready.
    pub fn poll(&mut self) -> Poll<Option<wgpu::Error>> {
        self.0.as_mut().poll(&mut Context::from_waker(Waker::noop()))
    }
}

pub(super) fn catch<T>(device: &wgpu::Device, work: impl FnOnce() -> T) -> (T, Caught) {
    let filters = [ErrorFilter::Internal, ErrorFilter::OutOfMemory, ErrorFilter::Validation];
    let scopes = filters.map(|filter| device.push_error_scope(filter));
    let output = work();
    let mut errors: Vec<_> = scopes.into_iter().rev().map(|scope| scope.pop()).collect();
    // wgpu panics on reading a browser's internal error.
    if device.adapter_info().backend == Backend::BrowserWebGpu {
        errors.pop();
    }
    let first = async {
        for error in errors {
            if let Some(error) = error.await {
                return Some(error);
            }
        }
        None
    };
    (output, Caught(Box::pin(first)))
}
