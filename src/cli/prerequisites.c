#include "cli/prerequisites.h"

#include <errno.h>
#include <unistd.h>

#include "storage/p2p.h"

#define SMALL_BAR1_BYTES (256 << 20)

static void pass(struct findings *findings, const char *check, struct phrase text)
{
    findings_add(findings, FINDING_OK, check, text, "");
}

/* The first obstacle is the one that a route gives as its reason. */
static bool block(struct findings *findings, struct sweep_rig *rig, const char *check,
                  const char *obstacle, const char *remedy)
{
    findings_add(findings, FINDING_MISSING, check,
                 phrase_of("Peer-to-peer reads are not possible: %s", obstacle), remedy);
    if (!rig->obstacle.text[0])
        rig->obstacle = phrase_of("%s", obstacle);
    return false;
}

static void open_gpus(struct findings *findings, struct sweep_rig *rig,
                      const struct machine *machine)
{
    if (machine->gpus.count == 0)
        findings_add(
            findings, FINDING_MISSING, "gpu",
            phrase_of("No GPU is usable, so scans run on the CPU: %s", machine->no_cuda.text),
            "if there is an NVIDIA GPU, install its driver, with the open kernel modules");
    for (unsigned i = 0; i < machine->gpus.count; i++) {
        const struct pcie_device *gpu = machine->gpus.at[i];
        struct phrase problem = {""};

        if (route_lists(&machine->policy, gpu) && !machine->heap)
            rig->copies[rig->gpus.count] = transfer_open_gpu(gpu, &problem);
        if (problem.text[0])
            findings_add(findings, FINDING_MISSING, "gpu",
                         phrase_of("%s cannot be used: %s", pcie_name(gpu).text, problem.text),
                         "see in nvidia-smi whether its memory is full or its mode exclusive");
        else
            pcie_set_add(&rig->gpus, gpu);
    }
}

static void open_reads(struct findings *findings, struct sweep_rig *rig)
{
    const struct source *source = rig->source;
    struct phrase problem;

    if (source->files.count == 0) {
        findings_add(findings, FINDING_NOTE, "direct-reads",
                     phrase_of("%s is not measured: " SOURCE_TOO_SMALL, source->volume.name),
                     "give the path of a larger table");
        return;
    }
    rig->reads = transfer_open_reads(rig->source, &problem);
    if (!rig->reads)
        findings_add(findings, FINDING_MISSING, "direct-reads",
                     phrase_of("%s can be read only through the page cache: %s",
                               source->volume.name, problem.text),
                     "allow io_uring (the sysctl kernel.io_uring_disabled, a container's seccomp "
                     "profile), and use a file system with O_DIRECT");
    else
        pass(findings, "direct-reads",
             phrase_of("%s can be read with io_uring and O_DIRECT", source->volume.name));
    if (rig->reads && source->volume.drives.count > 1 && !source->piece_bytes)
        findings_add(findings, FINDING_NOTE, "drives-apart",
                     phrase_of("The drives of %s are measured only together: which blocks each "
                               "holds is not known",
                               source->volume.name),
                     "");
}

static bool check_volume(struct findings *findings, struct sweep_rig *rig)
{
    if (rig->source->layout.problem[0])
        return block(findings, rig, "volume", rig->source->layout.problem,
                     "keep tables on ext4 or XFS, on an NVMe drive or an md-raid0 array of them");
    pass(findings, "volume",
         phrase_of("%s suits peer-to-peer reads", route_volume_text(&rig->source->volume).text));
    return true;
}

static const char *module_remedy(int error)
{
    if (error == -EACCES)
        return "run this as a user who may, such as the server's";
    if (error == -EPROTO)
        return "install the same version of both, then run \"rmmod penstock\" and \"modprobe "
               "penstock\"";
    return "install penstock-dkms or run \"make install-kmod\", then \"modprobe penstock\"";
}

static bool check_module(struct findings *findings, struct sweep_rig *rig,
                         const struct storage_volume *volume)
{
    struct penstock_status status = {};
    int module = storage_p2p_open();

    if (module < 0)
        return block(findings, rig, "module", storage_p2p_explain(module), module_remedy(module));
    pass(findings, "module", phrase_of("The kernel module is loaded"));

    int error = volume ? storage_p2p_status(module, volume->device, &status) : 0;
    close(module);
    if (error)
        return block(findings, rig, "registration", storage_p2p_explain(error), "");
    if (volume)
        pass(findings, "registration", phrase_of("%s is registered", volume->name));
    return true;
}

/* Returns what keeps drives from writing to the GPU, if anything. */
static struct phrase open_peer(struct findings *findings, struct sweep_rig *rig, unsigned i,
                               const char *heap, bool can_read)
{
    const struct pcie_device *gpu = rig->gpus.at[i];
    struct phrase name = pcie_name(gpu);
    struct transfer_target target;
    struct phrase problem =
        heap ? transfer_export_heap(heap, &target) : transfer_export_gpu(rig->copies[i], &target);

    if (problem.text[0]) {
        problem =
            phrase_of("%s cannot share its memory as a dma-buf (%s)", name.text, problem.text);
        findings_add(findings, FINDING_MISSING, "dma-buf", problem,
                     "use a data-centre or workstation GPU, with NVIDIA's open kernel modules");
        return problem;
    }
    pass(findings, "dma-buf", phrase_of("%s works, and shares its memory as a dma-buf", name.text));
    if (gpu->bar1_bytes && gpu->bar1_bytes <= SMALL_BAR1_BYTES && !heap)
        findings_add(findings, FINDING_NOTE, "bar1",
                     phrase_of("Drives can reach only %s of %s at a time, the size of its BAR1",
                               phrase_size(gpu->bar1_bytes).text, name.text),
                     "enable Resizable BAR and Above 4G Decoding in the BIOS");
    if (!can_read)
        return problem;

    rig->peers[i] = transfer_open_peer(rig->source, &target, &problem);
    if (rig->peers[i])
        pass(findings, "delivery",
             phrase_of("Data read from %s arrives intact in %s", rig->source->volume.name,
                       name.text));
    else
        findings_add(findings, FINDING_MISSING, "delivery",
                     phrase_of("A trial read into %s failed: %s", name.text, problem.text),
                     "put the drives and the GPU under one switch, try iommu=pt, and see the "
                     "kernel's log");
    return problem;
}

struct sweep_rig prerequisites_check(struct findings *findings, const struct machine *machine,
                                     const char *path)
{
    struct sweep_rig rig = {.source = path ? source_open(machine->topology, path) : NULL};

    open_gpus(findings, &rig, machine);
    if (rig.source)
        open_reads(findings, &rig);

    bool suitable = rig.source && check_volume(findings, &rig);
    bool ready = check_module(findings, &rig, suitable ? &rig.source->layout : NULL);
    struct phrase problem = {""};
    bool any_peer = false;

    for (unsigned i = 0; i < rig.gpus.count; i++) {
        if (!rig.copies[i] && !machine->heap)
            continue;
        problem = open_peer(findings, &rig, i, machine->heap, suitable && ready && rig.reads);
        any_peer |= !problem.text[0];
    }
    if (!any_peer && !rig.obstacle.text[0])
        rig.obstacle = problem;
    return rig;
}
