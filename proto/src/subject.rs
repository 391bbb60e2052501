//! The requests that can name a subject: the end user for whom the caller acts.

use crate::v1;

pub trait HasSubject {
    fn subject_mut(&mut self) -> &mut Option<String>;
}

macro_rules! has_subject {
    ($($request:ident)*) => {$(
        impl HasSubject for v1::$request {
            fn subject_mut(&mut self) -> &mut Option<String> {
                &mut self.subject
            }
        }
    )*};
}

has_subject! {
    InvokeRequest GetInvocationRequest ListInvocationsRequest ReadOutputRequest ConfirmRequest CancelRequest
    DeclineRequest RouteRequest GetRouteRequest LearnExampleRequest ListLearnedRequest ForgetExampleRequest
    UploadRequest DownloadRequest
}
