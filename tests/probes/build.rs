//! Compiles this package's own library for the GPU.

fn main() -> Result<(), ptx_build::Error> {
    ptx_build::PtxBuilder::new(".").copy_to("probes.ptx").build().map(drop)
}
