//! Which GPUs there are, and whether they can run the kernels.

use cust::device::{Device, DeviceAttribute};
use cust::error::CudaResult;

use super::driver;
use crate::{Error, Result};

/// The compute capability that the PTX is written for, as in `sm_75`.
const OLDEST: u32 = 75;

/// A GPU's fixed properties.
pub(crate) struct Card {
    pub index: usize,
    pub name: String,
    /// 90 for sm_90.
    pub capability: u32,
    pub multiprocessors: usize,
    pub memory: u64,
    /// The most shared memory that a block can ask for.
    pub shared_bytes: usize,
    pub(super) device: Device,
}

impl Card {
    fn query(index: u32) -> CudaResult<Self> {
        let device = Device::get_device(index)?;
        let attribute = |attribute| device.get_attribute(attribute).map(i32::unsigned_abs);
        let mut shared_bytes = 0;
        // SAFETY: the driver writes one integer.
        super::raw(unsafe {
            let most = cust::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
            cust::sys::cuDeviceGetAttribute(&mut shared_bytes, most, device.as_raw())
        })?;
        Ok(Self {
            index: index as usize,
            name: device.name()?,
            capability: attribute(DeviceAttribute::ComputeCapabilityMajor)? * 10
                + attribute(DeviceAttribute::ComputeCapabilityMinor)?,
            multiprocessors: attribute(DeviceAttribute::MultiprocessorCount)? as usize,
            memory: device.total_memory()? as u64,
            shared_bytes: shared_bytes as usize,
            device,
        })
    }

    /// Why the kernels cannot run on this card, if they cannot.
    pub fn obstacle(&self) -> Option<String> {
        let Self { index, name, capability, .. } = self;
        (*capability < OLDEST).then(|| {
            format!(
                "gpu:{index} ({name}) is sm_{capability}, and the kernels need sm_{OLDEST} or newer"
            )
        })
    }
}

/// Every GPU that the driver reports: at least one.
pub(crate) fn cards() -> Result<Vec<Card>> {
    let cards = cust::init(cust::CudaFlags::empty())
        .and_then(|()| (0..Device::num_devices()?).map(Card::query).collect::<CudaResult<Vec<_>>>())
        .map_err(|_| Error::NoGpu { cause: driver::last_failure() })?;
    if cards.is_empty() {
        return Err(Error::NoGpu { cause: "the NVIDIA driver finds none".into() });
    }
    Ok(cards)
}

pub(super) fn usable(index: usize) -> Result<Card> {
    let cards = cards()?;
    let last = cards.len() - 1;
    let card = cards.into_iter().nth(index).ok_or_else(|| Error::NoGpu {
        cause: format!("there is no gpu:{index}; the last is gpu:{last}"),
    })?;
    card.obstacle().map_or(Ok(card), |cause| Err(Error::NoGpu { cause }))
}
